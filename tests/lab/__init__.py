"""Two guests with real DRBD and real Pacemaker; see docs/lab.md."""
