"""Reading a file of flows into `Flows`: containers, formats and labels."""
