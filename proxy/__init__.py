"""The running proxy: transports, upstreams, the gate, the review side and the command line."""
