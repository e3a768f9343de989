seatunnel:
  engine:
    backup-count: 1
    slot-service:
      dynamic-slot: true
    checkpoint:
      interval: 10000
      timeout: 600000
      storage:
        type: localfile
        max-retained: 1
        plugin-config:
          namespace: checkpoints/
