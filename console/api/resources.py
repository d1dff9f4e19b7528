from django.http import HttpRequest
from ninja import Query, Router

from console.accounts.access import principal_of
from console.schemas import Page, ResourceRecord
from orchestration.queries import paging, resources
from orchestration.queries.resources import ResourceUse

from .inputs import Paging

router = Router(tags=["Resources"])


@router.get("/resources", response=Page[ResourceRecord])
def list_resources(request: HttpRequest, query: Query[Paging]) -> paging.Page[ResourceUse]:
    return paging.page_by_position(resources.list_resources(principal_of(request)), query.page_request())
