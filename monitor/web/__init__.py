"""The web page and its JSON API."""

import os

# FastAPI imports OpenTelemetry, and a request's URL can hold coordinates.
os.environ["OTEL_SDK_DISABLED"] = "true"
