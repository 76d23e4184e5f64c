"""`make soak`: the crash suite's stories, by the thousand, on three proxies of which two keep being killed."""
