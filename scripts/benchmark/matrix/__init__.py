"""Every command, input, layout, output and interface against a peer, at several sizes."""
