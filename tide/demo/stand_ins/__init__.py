"""The parties outside an installation, played on loopback. The product reaches each by its real protocol."""
