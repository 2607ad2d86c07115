"""The inbox, my choice of e-mail and my calendar feed, and how notices are delivered."""
