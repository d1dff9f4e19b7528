# Up to three jobs may use the database at once. A reorganisation needs all of it, and goes after more urgent work.
resource: core-db
description: Connections to the core database
capacity: 3
---
workflow: resources/post
priority: 80
jobs:
  post: {run: echo "Posting the day's payments", needs: core-db}
steps: [post]
---
workflow: resources/reorg
priority: 20
jobs:
  stats: {run: echo "Collecting statistics", needs: core-db}
  unload: echo "Unloading the tables"
  reload: echo "Reloading the tables"
steps:
  - stats
  - needs: {core-db: all}
    keep_on_failure: true  # Nobody may use the database while it is half loaded.
    steps: [unload, reload]
