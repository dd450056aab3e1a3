#!/bin/sh
# Loads the exporter's history on the first start, then runs Prometheus.
set -eu

if [ ! -e /prometheus/backfilled ]; then
    promtool tsdb create-blocks-from openmetrics --max-block-duration=744h /handover/past.om /prometheus
    touch /prometheus/backfilled
fi
exec prometheus --config.file=/stack/stack/prometheus.yml --storage.tsdb.path=/prometheus "$@"
