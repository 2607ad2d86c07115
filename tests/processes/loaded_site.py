"""The site with its pages imported, as `tide serve` has it before it forks."""

from importlib import import_module

from tide.wsgi import application

__all__ = ["application"]

import_module("tide.urls")
