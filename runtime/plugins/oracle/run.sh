#!/bin/bash
exec /opt/ssebench/bin/python3 -Es -m oracle
