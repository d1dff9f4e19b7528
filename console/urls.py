from django.urls import include, path

from .api.root import api, docs
from .metrics import metrics

urlpatterns = [
    path("api/v1/", api.urls),
    path("api/", docs, name="api-docs"),
    path("metrics", metrics),
    path("", include("console.pages.accounts.urls")),
    path("", include("console.pages.urls")),
]

handler400 = "console.problems.bad_request"
handler404 = "console.problems.not_found"
handler500 = "console.problems.server_error"
