"""Coding agents: setting a client up (`setup`), and answering its hooks (`hooks`)."""
