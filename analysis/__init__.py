"""The place for CNN studies on a store, and the only package that may import torch."""
