hazelcast:
  cluster-name: bench
  network:
    port:
      port: 5801
      auto-increment: false
    interfaces:
      enabled: true
      interfaces: [127.0.0.1]
    join:
      auto-detection:
        enabled: false
      multicast:
        enabled: false
      tcp-ip:
        enabled: true
        member-list: ["127.0.0.1:5801"]
  properties:
    hazelcast.phone.home.enabled: false
    hazelcast.socket.bind.any: false
    hazelcast.tcp.join.port.try.count: 1
    hazelcast.logging.type: log4j2
