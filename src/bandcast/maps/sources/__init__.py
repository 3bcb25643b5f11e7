"""A model of each channel as a few transmitters that switch on and off."""
