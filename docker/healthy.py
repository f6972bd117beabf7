#!/usr/bin/python3 -IS
"""The images' health check: `healthy PORT PATH` succeeds when that local route answers 200."""

import sys
from http.client import HTTPConnection

connection = HTTPConnection("127.0.0.1", int(sys.argv[1]), timeout=10)
connection.request("GET", sys.argv[2])
sys.exit(connection.getresponse().status != 200)
