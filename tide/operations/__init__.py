"""What operators and their monitoring ask of an installation."""
