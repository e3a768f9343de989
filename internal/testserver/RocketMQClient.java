import java.io.*;
import java.lang.management.ManagementFactory;
import java.nio.charset.StandardCharsets;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.*;
import org.apache.rocketmq.acl.common.*;
import org.apache.rocketmq.client.consumer.*;
import org.apache.rocketmq.client.producer.*;
import org.apache.rocketmq.client.producer.selector.SelectMessageQueueByHash;
import org.apache.rocketmq.common.TopicConfig;
import org.apache.rocketmq.common.compression.CompressionType;
import org.apache.rocketmq.common.message.*;
import org.apache.rocketmq.remoting.RPCHook;
import org.apache.rocketmq.remoting.protocol.route.*;
import org.apache.rocketmq.tools.admin.DefaultMQAdminExt;

/**
 * RocketMQ's own client, driven by lines of tab-separated words. It answers with lines that start
 * with "> ", and then "done" or "failed WHY".
 */
public class RocketMQClient {
  static final PrintWriter out = new PrintWriter(new BufferedWriter(new OutputStreamWriter(System.out, StandardCharsets.UTF_8)));
  static DefaultMQAdminExt admin;
  static DefaultMQProducer producer;
  static DefaultMQPullConsumer consumer;

  public static void main(String[] args) throws Exception {
    RPCHook keys = args.length > 1 ? new AclClientRPCHook(new SessionCredentials(args[1], args[2])) : null;
    admin = new DefaultMQAdminExt(keys, 20_000);
    producer = new DefaultMQProducer("witness", keys);
    consumer = new DefaultMQPullConsumer("witness", keys);
    admin.setNamesrvAddr(args[0]);
    producer.setNamesrvAddr(args[0]);
    consumer.setNamesrvAddr(args[0]);
    producer.setSendMsgTimeout(20_000);
    admin.start();
    producer.start();
    consumer.start();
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

  static void run(String[] w) throws Exception {
    switch (w[0]) {
      case "brokers" -> masters().forEach(address -> out.println("> " + address));
      case "create" -> create(w[1], Integer.parseInt(w[2]));
      case "send" -> send(w[1], Integer.parseInt(w[2]), w[3], w[4], Arrays.copyOfRange(w, 5, w.length));
      case "read" -> read(w[1]);
      case "dump" -> dump(w[1], w[2]);
      case "lag" -> lag(w[1], w[2]);
      case "expire" -> expire();
      case "time-send" -> timeSend(w[1], w[2]);
      case "time-pull" -> timePull(w[1]);
      default -> throw new IllegalArgumentException(w[0]);
    }
  }

  static List<String> masters() throws Exception {
    return admin.examineBrokerClusterInfo().getBrokerAddrTable().values().stream().map(BrokerData::selectBrokerAddr).toList();
  }

  static List<MessageQueue> queues(String topic) throws Exception {
    var queues = new ArrayList<MessageQueue>();
    for (QueueData data : admin.examineTopicRouteInfo(topic).getQueueDatas()) {
      for (int id = 0; id < data.getReadQueueNums(); id++) queues.add(new MessageQueue(topic, data.getBrokerName(), id));
    }
    Collections.sort(queues);
    return queues;
  }

  /** create TOPIC QUEUES makes a topic, or changes its number of queues, on every broker. */
  static void create(String topic, int queues) throws Exception {
    for (String address : masters()) admin.createAndUpdateTopicConfig(address, new TopicConfig(topic, queues, queues, 6));
    for (int tries = 0; tries < 400; tries++, Thread.sleep(50)) {
      try {
        if (queues(topic).size() == queues * masters().size()) return;
      } catch (org.apache.rocketmq.client.exception.MQClientException notYet) {
        continue;
      }
    }
    throw new TimeoutException("the route of " + topic);
  }

  /** send TOPIC QUEUE TAG CODEC BODY... returns when the messages can be read. */
  static void send(String topic, int queue, String tag, String codec, String[] bodies) throws Exception {
    producer.setCompressMsgBodyOverHowmuch(codec.equals("none") ? Integer.MAX_VALUE : 1);
    producer.setCompressType(codec.equals("none") ? CompressionType.ZLIB : CompressionType.of(codec));
    var queues = queues(topic);
    var last = new HashMap<MessageQueue, Long>();
    for (int i = 0; i < bodies.length; i++) {
      var to = queues.get(queue < 0 ? i % queues.size() : queue);
      last.put(to, producer.send(new Message(topic, tag, "key-" + i, bodies[i].getBytes(StandardCharsets.UTF_8)), to).getQueueOffset());
    }
    for (var entry : last.entrySet()) {
      while (consumer.maxOffset(entry.getKey()) <= entry.getValue()) Thread.sleep(5);
    }
  }

  interface Visitor {
    void visit(MessageQueue queue, MessageExt message);
  }

  static void pullAll(MessageQueue queue, Visitor visitor) throws Exception {
    for (long at = consumer.minOffset(queue), end = consumer.maxOffset(queue); at < end; ) {
      PullResult result = consumer.pull(queue, "*", at, 1024);
      if (result.getMsgFoundList() != null) result.getMsgFoundList().forEach(message -> visitor.visit(queue, message));
      at = result.getNextBeginOffset();
    }
  }

  /** Brokers index a message a moment after they acknowledge it. */
  static void awaitIndexes() throws Exception {
    for (String address : masters()) {
      while (!admin.fetchBrokerRuntimeStats(address).getTable().get("dispatchBehindBytes").equals("0")) Thread.sleep(10);
    }
  }

  /** read TOPIC prints broker, queue, time, whether the key hashes to that queue, key, tag and body. */
  static void read(String topic) throws Exception {
    awaitIndexes();
    var queues = queues(topic);
    for (var each : queues) {
      pullAll(each, (queue, m) -> {
        boolean hashed = m.getKeys() != null && new SelectMessageQueueByHash().select(queues, m, m.getKeys()).equals(queue);
        out.println("> " + String.join("\t", queue.getBrokerName(), "" + queue.getQueueId(), "" + m.getStoreTimestamp(), "" + hashed,
            Objects.toString(m.getKeys(), ""), Objects.toString(m.getTags(), ""), new String(m.getBody(), StandardCharsets.UTF_8)));
      });
    }
  }

  /** dump TOPIC FILE writes each body as a line. */
  static void dump(String topic, String file) throws Exception {
    awaitIndexes();
    try (var lines = new java.io.PrintStream(new java.io.BufferedOutputStream(Files.newOutputStream(Path.of(file))))) {
      var pulls = queues(topic).stream().<Callable<Void>>map(queue -> () -> {
        pullAll(queue, (q, m) -> { synchronized (lines) { lines.writeBytes(m.getBody()); lines.write('\n'); } });
        return null;
      }).toList();
      inThreads(pulls);
    }
  }

  static void inThreads(List<Callable<Void>> calls) throws Exception {
    var threads = Executors.newFixedThreadPool(calls.size());
    for (var call : threads.invokeAll(calls)) call.get();
    threads.shutdown();
  }

  /** lag TOPIC GROUP prints how many messages the group has yet to read. */
  static void lag(String topic, String group) throws Exception {
    long lag = 0;
    var api = producer.getDefaultMQProducerImpl().getMqClientFactory().getMQClientAPIImpl();
    for (String address : masters()) {
      for (var at : api.getConsumeStats(address, group, topic, 20_000).getOffsetTable().values()) lag += at.getBrokerOffset() - at.getConsumerOffset();
    }
    out.println("> " + lag);
  }

  /** expire has each broker delete its old files now. */
  static void expire() throws Exception {
    for (String address : masters()) admin.deleteExpiredCommitLogByAddr(address);
  }

  /** Prints a count, and the wall and CPU nanoseconds that it took. */
  static void timed(Callable<Long> work) throws Exception {
    var system = (com.sun.management.OperatingSystemMXBean) ManagementFactory.getOperatingSystemMXBean();
    long wall = System.nanoTime(), cpu = system.getProcessCpuTime(), count = work.call();
    out.println("> " + count + " " + (System.nanoTime() - wall) + " " + (system.getProcessCpuTime() - cpu));
  }

  /** time-send TOPIC FILE sends each line asynchronously, with 256 in flight, and again those that a busy broker turns away. */
  static void timeSend(String topic, String file) throws Exception {
    List<byte[]> bodies = Files.lines(Path.of(file)).map(line -> line.getBytes(StandardCharsets.UTF_8)).toList();
    producer.setCompressMsgBodyOverHowmuch(Integer.MAX_VALUE);
    timed(() -> {
      var window = new Semaphore(256);
      var sent = new AtomicLong();
      for (List<byte[]> left = bodies; !left.isEmpty(); ) {
        List<byte[]> refused = Collections.synchronizedList(new ArrayList<>());
        for (byte[] body : left) {
          window.acquire();
          producer.send(new Message(topic, body), new SendCallback() {
            public void onSuccess(SendResult result) { sent.incrementAndGet(); window.release(); }
            public void onException(Throwable failure) { refused.add(body); window.release(); }
          });
        }
        window.acquire(256);
        window.release(256);
        left = refused.size() < left.size() ? refused : List.of();
      }
      return sent.get();
    });
  }

  /** time-pull TOPIC pulls every queue in a thread of its own, and looks at no body. */
  static void timePull(String topic) throws Exception {
    awaitIndexes();
    var queues = queues(topic);
    timed(() -> {
      var pulled = new LongAdder();
      List<Callable<Void>> pulls = queues.stream().<Callable<Void>>map(queue -> () -> { pullAll(queue, (q, m) -> pulled.increment()); return null; }).toList();
      inThreads(pulls);
      return pulled.sum();
    });
  }
}
