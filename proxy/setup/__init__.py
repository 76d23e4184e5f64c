"""First use: from an agent client's MCP file to a configuration, and the entry that puts the proxy in between.

A `Client` is what is known about one kind of agent client. A `ClientFile` is its file: tables of entries, each a
`Section`, which can be edited in place. `servers` turns each entry into an upstream that runs as it did, `proposals`
asks it for its tools and proposes their risks, and a `Draft` is the configuration and the client's new entries.
`install` writes those entries, and takes them back. Nothing here prints or asks; `proxy.cli.init` does.
"""
