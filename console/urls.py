from django.urls import include, path

urlpatterns = [
    path("", include("console.accounts.urls")),
    path("", include("console.pages.urls")),
]

handler400 = "console.problems.bad_request"
handler404 = "console.problems.not_found"
handler500 = "console.problems.server_error"
