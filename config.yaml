# The policy of Beacon Mobility's research agent, in front of a fake ad platform.
#
#   second-key check --config config.yaml
#   second-key explain ads.publish_campaign '{"campaign_id": "cmp_42"}' --config config.yaml
#
# docs/configuration.md and docs/policy.md describe every key.

policy_version: budget-v3 # changing this voids every open packet
store: data/second-key.db # relative to this file
listen: 127.0.0.1:8787

upstreams:
  ads:
    command: second-key-fake-ads
    args: [--state, data/fake-ads.json]

# Nobody has a token yet, so nobody can review or connect over HTTP. For each person, run `second-key token`,
# hand over the token, and add its hash to their entry as `token_sha256`. An agent needs one only over HTTP.
agents:
  research:
    on_behalf_of: op_jordan # who therefore cannot approve its calls

reviewers:
  rev_mina: {roles: [media-approver]}
  op_jordan: {roles: [media-approver]}
  rev_omar: {roles: [analyst]}

# A tool that is not here is hidden from the agent and blocked.
tools:
  ads.get_campaign: {risk: read, mode: never}
  ads.get_evidence: {risk: read, mode: never, labels: [untrusted]} # retrieved text: anyone may have written it
  ads.get_credentials: {risk: read}
  ads.publish_campaign: {risk: external_send}
  ads.delete_campaign: {risk: destructive}
  ads.propose_budget_change:
    risk: write
    mode: always # no rule can waive the review
    review: {expires: 30m, roles: [media-approver]}
    summary: "Set {campaign_id} to USD {proposed_daily_usd} a day"
    subject: input.campaign_id
    unordered: [evidence_ids]
    idempotency_key: request_key
    # The proxy reads these itself, and again before it sends. The agent's own `current_daily_usd` is never used.
    facts:
      budget:
        tool: ads.get_campaign
        input: {campaign_id: input.campaign_id}
        keep: result.daily_usd
      evidence:
        tool: ads.get_evidence
        each: input.evidence_ids
        input: {evidence_id: item}
    compare:
      Daily budget: {from: facts.budget, to: input.proposed_daily_usd}

# The order does not matter: of the rules that match, the strictest wins.
rules:
  - id: campaign-allowlist
    tool: [ads.get_campaign, ads.propose_budget_change]
    unless: input.campaign_id in ["cmp_42"]
    effect: deny
    reason: This campaign is not on the allowlist.

  - id: no-publishing
    tool: ads.publish_*
    effect: deny
    reason: Only people publish campaigns.

  - id: no-deleting
    risk: destructive
    effect: deny
    reason: Only people delete campaigns.

  - id: no-credentials
    tool: ads.get_credentials
    effect: deny
    reason: Agents may not read credentials.

  - id: two-evidence-ids
    tool: ads.propose_budget_change
    when: size(input.evidence_ids.distinct()) < 2
    effect: deny
    reason: A budget change needs two different evidence ids.

  - id: budget-step
    tool: ads.propose_budget_change
    when: relative_change(facts.budget, input.proposed_daily_usd) > 0.10
    effect: deny
    reason: A budget moves by at most 10% at a time.

  # Many small steps must not add up to a large one.
  - id: budget-drift
    tool: ads.propose_budget_change
    effect: review
    reason: Every budget change needs a review.
    limit:
      max: 0.5
      sum: relative_change(facts.budget, input.proposed_daily_usd)
      window: 7d
      per: input.campaign_id
      else: deny

# These run at every load. A file that fails one is not used.
tests:
  - name: an allowlisted campaign can be read
    tool: ads.get_campaign
    input: {campaign_id: cmp_42}
    expect: {effect: allow}

  - name: other campaigns cannot
    tool: ads.get_campaign
    input: {campaign_id: cmp_77}
    expect: {effect: deny, rule: campaign-allowlist}

  - {tool: ads.publish_campaign, input: {campaign_id: cmp_42}, expect: {effect: deny, rule: no-publishing}}
  - {tool: ads.delete_campaign, input: {campaign_id: cmp_42}, expect: {effect: deny, rule: no-deleting}}
  - {tool: ads.get_credentials, expect: {effect: deny, rule: no-credentials}}

  - name: a small change is reviewed
    tool: ads.propose_budget_change
    input: {campaign_id: cmp_42, proposed_daily_usd: 1080, evidence_ids: [ev_7, ev_9]}
    facts: {budget: 1000}
    expect: {effect: review}

  - name: exactly 10% is still reviewed
    tool: ads.propose_budget_change
    input: {campaign_id: cmp_42, proposed_daily_usd: 110.11, evidence_ids: [ev_7, ev_9]}
    facts: {budget: 100.10}
    expect: {effect: review}

  - name: a 70% rise is blocked, whatever the agent says the budget is
    tool: ads.propose_budget_change
    input: {campaign_id: cmp_42, proposed_daily_usd: 1700, current_daily_usd: 1650, evidence_ids: [ev_7, ev_9]}
    facts: {budget: 1000}
    expect: {effect: deny, reason: rule, rule: budget-step}

  - name: a seventh step of 8% in a week is blocked
    tool: ads.propose_budget_change
    input: {campaign_id: cmp_42, proposed_daily_usd: 1080, evidence_ids: [ev_7, ev_9]}
    facts: {budget: 1000}
    used: {budget-drift: 0.48}
    expect: {effect: deny, rule: budget-drift}

  - name: the same evidence twice counts once
    tool: ads.propose_budget_change
    input: {campaign_id: cmp_42, proposed_daily_usd: 1080, evidence_ids: [ev_7, ev_7]}
    expect: {effect: deny, reason: rule, rule: two-evidence-ids}
