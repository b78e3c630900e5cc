"""What each channel has yet to be sent."""
