"""The whole API, as the web server offers it."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from .building import MODULES, build_api

api = build_api(MODULES)


def docs(request: HttpRequest) -> HttpResponse:
    return render(request, "api/docs.html")
