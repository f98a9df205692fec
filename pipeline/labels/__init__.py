"""Private. What label sets need in place of the aspects' metrics, decision and output."""
