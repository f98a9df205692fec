"""Systems: trained members with their decision, in memory and as a folder."""
