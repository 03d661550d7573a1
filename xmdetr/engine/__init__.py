"""The one trainer and what it needs. It knows no objective by name."""
