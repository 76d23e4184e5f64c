"""A call's way through the proxy. `running` puts one together, and `live` is the policy in force.

`front` answers MCP methods. `tools` and `reads` (resources and prompts) hand each call to `Gate.admit`, the only way
in, where it is:

1. *joined*, if an identical call has a packet (`join`);
2. *judged* by its pin, schema, `facts` and rules (`judge`), and by limits, labels and grants (`history`);
3. *recorded* (`entry`);
4. relayed (`forward`), blocked, or *held* as a packet (`hold`).

An agent comes back for a packet through `resume`, by way of `approval_tools` or `tasks`; `sweep` does what no agent
asks for. `Sender.send` is the only way out for an approved call: it runs the `checks`, *claims* the packet, sends it,
and ends the claim (`settle`). `replies` has the words for a call that did not run.
"""
