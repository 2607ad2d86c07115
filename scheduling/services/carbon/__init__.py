"""Running work when and where electricity is cleanest, and accounting for it. See docs/carbon.md."""
