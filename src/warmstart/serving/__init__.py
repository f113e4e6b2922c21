"""The HTTP service. `docs/reference/service.md` is its manual."""

from warmstart.errors import require_extra

require_extra("serve", "the service", "fastapi", "fastapi_offline", "uvicorn", "prometheus_client", "anyascii")
