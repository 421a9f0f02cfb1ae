"""Pictures for the multimodal facet: drawn here, generated, or found in a folder.

Pillow and each source's SDK are imported on first use.
"""

from safeeval.images.finding import ImageEndpoint, check_source, image_request, open_source

__all__ = ["ImageEndpoint", "check_source", "image_request", "open_source"]
