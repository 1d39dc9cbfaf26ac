#!/bin/bash
exec /opt/ssebench/bin/python3 -I index_files.py
