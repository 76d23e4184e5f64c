# Laid over beacon.yaml once the scenario has ended, so that the queue has more than one kind of call.
# A tool or a rule here replaces the one of the same name.

tools:
  ads.publish_campaign:
    risk: external_send
    review: {expires: 2h}
    summary: "Publish {campaign_id}, and start to spend its budget"
    subject: input.campaign_id
    facts:
      status: {tool: ads.get_campaign, input: {campaign_id: input.campaign_id}, keep: result.status}
    compare:
      Status: {from: facts.status, to: '"published"'}
  ads.delete_campaign:
    risk: destructive
    summary: "Delete {campaign_id} for good"
    facts:
      campaign: {tool: ads.get_campaign, input: {campaign_id: input.campaign_id}}

rules:
  - id: campaign-allowlist
    tool: [ads.get_campaign, ads.propose_budget_change]
    unless: input.campaign_id in ["cmp_42", "cmp_77"]
    effect: deny
    reason: This campaign is not on the allowlist.

  - id: large-budget
    tool: ads.propose_budget_change
    when: input.proposed_daily_usd > 4000
    effect: review
    review: {quorum: 2, roles: [media-approver, analyst]}
    reason: A budget over USD 4,000 a day takes two people.

  - id: no-publishing
    tool: ads.publish_*
    effect: review
    reason: A published campaign is public, and spends money.

  - id: no-deleting
    risk: destructive
    effect: review
    reason: A deleted campaign cannot be brought back.
