# Continuous backup of one store. See docs/server.md.
#
#   GRAPHSTORE_DB    the absolute path of the database, as `graphstore info` shows it
#   REPLICA_URL      file:///backups/memory, s3://bucket/memory, sftp://user@host/memory, ...

snapshot:
  interval: 6h
  retention: 72h  # How far back a restore can go.

dbs:
  - path: ${GRAPHSTORE_DB}
    replica:
      url: ${REPLICA_URL}
      sync-interval: 1s  # About this much is lost with the machine.
