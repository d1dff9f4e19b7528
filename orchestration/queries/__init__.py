"""Every read that a page, the API or a command makes.

Each query takes the principal who is asking, and narrows its rows through `visibility`. Lists share the filter grammar
in `filters` and the pager in `paging`.
"""
