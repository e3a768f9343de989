import java.io.*;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.*;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.clients.consumer.*;
import org.apache.kafka.clients.producer.*;
import org.apache.kafka.common.*;
import org.apache.kafka.common.acl.*;
import org.apache.kafka.common.resource.*;
import org.apache.kafka.common.serialization.*;
import org.apache.kafka.common.utils.Utils;

/** Kafka's Java client, driven by lines of words between tabs. An answer is lines after "> ", then "done" or "failed". */
public class KafkaClient {
  static final PrintStream out = new PrintStream(new BufferedOutputStream(new FileOutputStream(FileDescriptor.out)), false, StandardCharsets.UTF_8);
  static String servers;
  static Admin admin;
  static KafkaProducer<String, String> plain, transaction;

  public static void main(String[] args) throws Exception {
    servers = args[0];
    admin = Admin.create(Map.of("bootstrap.servers", servers));
    plain = producer(Map.of("compression.type", "lz4"));
    var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = in.readLine()) != null; out.flush()) {
      try {
        run(line.split("\t", -1));
        out.println("done");
      } catch (Exception e) {
        out.println("failed " + e.toString().replace('\n', ' '));
      }
    }
    System.exit(0);
  }

  static KafkaProducer<String, String> producer(Map<String, Object> more) {
    var settings = new HashMap<>(more);
    settings.put("bootstrap.servers", servers);
    return new KafkaProducer<>(settings, new StringSerializer(), new StringSerializer());
  }

  static void run(String[] w) throws Exception {
    switch (w[0]) {
      case "brokers" -> out.println("> " + admin.describeCluster().nodes().get().size());
      case "create" -> { // TOPIC PARTITIONS REPLICAS SETTING=VALUE...
        var settings = new HashMap<String, String>();
        for (int i = 4; i < w.length; i++) settings.put(w[i].split("=")[0], w[i].split("=")[1]);
        admin.createTopics(List.of(new NewTopic(w[1], Integer.parseInt(w[2]), Short.parseShort(w[3])).configs(settings))).all().get();
        await(w[1], Integer.parseInt(w[2]));
      }
      case "grow" -> { // TOPIC PARTITIONS
        admin.createPartitions(Map.of(w[1], NewPartitions.increaseTo(Integer.parseInt(w[2])))).all().get();
        await(w[1], Integer.parseInt(w[2]));
      }
      case "delete" -> admin.deleteTopics(List.of(w[1])).all().get();
      case "expire" -> // TOPIC PARTITION FIRST_KEPT
        admin.deleteRecords(Map.of(new TopicPartition(w[1], Integer.parseInt(w[2])), RecordsToDelete.beforeOffset(Long.parseLong(w[3])))).all().get();
      case "allow" -> // TOPIC USER OPERATION
        admin.createAcls(List.of(new AclBinding(new ResourcePattern(ResourceType.TOPIC, w[1], PatternType.LITERAL),
            new AccessControlEntry("User:" + w[2], "*", AclOperation.fromString(w[3]), AclPermissionType.ALLOW)))).all().get();
      case "begin" -> { // what is sent until "commit" or "abort" is one transaction
        transaction = producer(Map.of("transactional.id", UUID.randomUUID().toString(), "transaction.timeout.ms", 600_000));
        transaction.initTransactions();
        transaction.beginTransaction();
      }
      case "commit", "abort" -> {
        if (w[0].equals("commit")) transaction.commitTransaction(); else transaction.abortTransaction();
        transaction.close();
        transaction = null;
      }
      case "send" -> send(w);
      case "read" -> read(w[1]);
      case "count" -> out.println("> " + each(w[1], r -> {}));
      case "dump" -> { // TOPIC FILE, which gets each value as a line
        try (var lines = new PrintStream(new BufferedOutputStream(new FileOutputStream(w[2])))) {
          each(w[1], r -> { lines.writeBytes(r.value()); lines.write('\n'); });
        }
      }
      case "lag" -> { // TOPIC GROUP
        var offsets = admin.listConsumerGroupOffsets(w[2]).partitionsToOffsetAndMetadata().get();
        try (var consumer = consumer()) {
          long lag = 0;
          for (var end : consumer.endOffsets(partitions(w[1])).entrySet()) lag += end.getValue() - offsets.getOrDefault(end.getKey(), new OffsetAndMetadata(0)).offset();
          out.println("> " + lag);
        }
      }
      default -> throw new IllegalArgumentException(w[0]);
    }
  }

  /** Waits until each partition's leader answers for it. */
  static void await(String topic, int count) throws Exception {
    for (int tries = 0; ; tries++, Thread.sleep(20)) {
      try {
        var asked = new HashMap<TopicPartition, OffsetSpec>();
        for (var p : partitions(topic)) asked.put(p, OffsetSpec.latest());
        if (admin.listOffsets(asked).all().get().size() == count) return;
      } catch (java.util.concurrent.ExecutionException e) {
        if (tries > 1000) throw e;
      }
    }
  }

  static List<TopicPartition> partitions(String topic) throws Exception {
    return admin.describeTopics(List.of(topic)).allTopicNames().get().get(topic).partitions().stream().map(p -> new TopicPartition(topic, p.partition())).toList();
  }

  /** TOPIC PARTITION MILLIS VALUE...; the partition -1 is each in turn, the time 0 is now, and the value "null" a tombstone. */
  static void send(String[] w) throws Exception {
    int partition = Integer.parseInt(w[2]), count = partitions(w[1]).size();
    Long millis = w[3].equals("0") ? null : Long.valueOf(w[3]);
    var sent = new ArrayList<java.util.concurrent.Future<RecordMetadata>>();
    for (int i = 4; i < w.length; i++) {
      var record = new ProducerRecord<>(w[1], partition < 0 ? i % count : partition, millis, "k" + (i - 4), w[i].equals("null") ? null : w[i]);
      sent.add((transaction == null ? plain : transaction).send(record));
    }
    for (var each : sent) each.get();
  }

  static KafkaConsumer<byte[], byte[]> consumer() {
    return new KafkaConsumer<>(Map.of("bootstrap.servers", servers, "allow.auto.create.topics", false, "fetch.max.wait.ms", 10, "max.poll.records", 10_000),
        new ByteArrayDeserializer(), new ByteArrayDeserializer());
  }

  /** Reads as a consumer with default settings does, which sees aborted messages too. Returns the count. */
  static long each(String topic, java.util.function.Consumer<org.apache.kafka.clients.consumer.ConsumerRecord<byte[], byte[]>> visitor) throws Exception {
    var partitions = partitions(topic);
    try (var consumer = consumer()) {
      consumer.assign(partitions);
      consumer.seekToBeginning(partitions);
      var ends = consumer.endOffsets(partitions);
      long count = 0;
      while (partitions.stream().anyMatch(p -> consumer.position(p) < ends.get(p))) {
        var records = consumer.poll(Duration.ofMillis(50));
        count += records.count();
        records.forEach(visitor);
      }
      return count;
    }
  }

  static void read(String topic) throws Exception {
    int partitions = partitions(topic).size();
    var base64 = Base64.getEncoder();
    each(topic, r -> {
      int hashed = r.key() == null ? -1 : Utils.toPositive(Utils.murmur2(r.key())) % partitions;
      var headers = new StringJoiner(" ");
      for (var h : r.headers()) headers.add(h.key() + "=" + (h.value() == null ? null : new String(h.value(), StandardCharsets.UTF_8)));
      out.println("> " + r.partition() + "\t" + hashed + "\t" + base64.encodeToString(r.key() == null ? new byte[0] : r.key()) + "\t"
          + base64.encodeToString(r.value() == null ? new byte[0] : r.value()) + "\t" + headers);
    });
  }
}
