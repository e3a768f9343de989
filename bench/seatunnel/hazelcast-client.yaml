hazelcast-client:
  cluster-name: bench
  network:
    cluster-members: ["127.0.0.1:5801"]
    auto-detection:
      enabled: false
