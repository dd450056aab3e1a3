"""Succeeds once the daemon in this container has finished its first import."""

import sys
from http.client import HTTPConnection

connection = HTTPConnection("127.0.0.1:19464", timeout=5)
connection.request("GET", "/-/ready")
sys.exit(connection.getresponse().status != 200)
