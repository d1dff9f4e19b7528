# The demo's ERP system is down for 45 seconds in every two minutes. The first failures form one group
# and open the rule's circuit breaker, so the later orders wait. When it is back, all go on with no one acting.
workflow: edi/send-orders
description: Deliver purchase orders to the ERP system
calendar: demo-bank
variables:
  file: {required: true}
jobs:
  convert: echo "converted $file to EDIFACT"
  send: |
    #!/usr/bin/env python3
    import http.client, os, sys

    file, port = os.environ["file"], int(os.environ["DEMO_ERP_PORT"])
    erp = http.client.HTTPConnection("127.0.0.1", port, timeout=10)
    try:
        erp.request("PUT", f"/orders/{file}")
        print(f"{file}: {erp.getresponse().reason}")
    except ConnectionError as error:
        print(f"{error.strerror} by 127.0.0.1:{port} for {file}", file=sys.stderr)
        sys.exit(7)
steps: [convert, send]
---
restart_rule: erp-is-back
match: {workflow: "edi/*", job: send, return_code: 7}
probe: |
  #!/usr/bin/env python3
  import os, socket, sys

  refused = socket.socket().connect_ex(("127.0.0.1", int(os.environ["DEMO_ERP_PORT"])))
  print(os.strerror(refused) if refused else "The ERP system answers")
  sys.exit(bool(refused))
every: 5s
hold_after: 12
