"""How clean each site's electricity is: feeds, files, a forecast, and the power that boards draw."""
