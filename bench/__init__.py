"""The benchmark: real processes on loopback, under a load that checks every reply. It needs Linux, for /proc.

    make bench ARGS="--only calls --seconds 0.5"     Second Key beside its peers (`compare`)
    make bench-growth ARGS="--only rules"            Second Key at a usual size and at ten times it (`growth`)

A *lab* is a throwaway folder on the checkout's disk, with the processes started in it. A *job* does one piece of
work, such as a call, and raises `WrongReply` unless the answer is the right one. `load.drive` repeats jobs side by
side and gives a *sample*. Behind every proxy stands `echo`, which costs almost nothing.
"""
