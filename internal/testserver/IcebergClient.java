import java.io.*;
import java.math.BigDecimal;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.time.*;
import java.util.*;
import java.util.stream.*;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.permission.FsPermission;
import org.apache.hadoop.hdfs.HdfsConfiguration;
import org.apache.hadoop.hdfs.tools.DFSHAAdmin;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.iceberg.*;
import org.apache.iceberg.aws.AwsClientFactories;
import org.apache.iceberg.catalog.*;
import org.apache.iceberg.data.*;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetWriter;
import org.apache.iceberg.deletes.*;
import org.apache.iceberg.io.*;
import org.apache.iceberg.parquet.Parquet;
import org.apache.iceberg.rest.*;
import org.apache.iceberg.types.*;
import org.eclipse.jetty.ee10.servlet.*;

/**
 * Reads one command a line, its words separated by tabs. Each line of an answer starts with "> ",
 * and the last is "done" or "failed ...". The arguments, if any, are a principal and its keytab.
 *
 * <pre>
 * open CATALOG KEY=VALUE...            opens a catalog; a table is then CATALOG.NAMESPACE.NAME
 * create TABLE SCHEMA [COLUMN] [K=V]   the schema in Iceberg's JSON; partitioned by COLUMN
 * append TABLE ROW...                  numbers and strings, separated by |
 * fill TABLE COUNT                     appends seeded values of any type
 * delete-keys TABLE NUMBER...          an equality delete on the first column
 * delete-first TABLE                   a position delete, or a deletion vector, of each file's first row
 * read TABLE                           every row, sorted, its values separated by |
 * history TABLE                        the operation of each snapshot
 * list FOLDER, cat FOLDER              the paths, or the lines, of all files under an s3:// or hdfs:// folder
 * put FILE LOCAL                       copies a local file there
 * activate STANDBY ACTIVE              fails HDFS over
 * share FOLDER...                      makes HDFS folders that anybody may write to
 * bucket ENDPOINT NAME KEY SECRET      makes a bucket, and keeps the account for all that follows
 * serve PORT KEY=VALUE...              serves a JDBC catalog as a REST catalog
 * </pre>
 */
public class IcebergClient {
  static final PrintStream out = new PrintStream(new FileOutputStream(FileDescriptor.out), false, StandardCharsets.UTF_8);
  static final Map<String, Catalog> catalogs = new HashMap<>();
  static final Map<String, String> storage = new HashMap<>(Map.of("io-impl", ResolvingFileIO.class.getName()));
  static final Configuration conf = new HdfsConfiguration();

  public static void main(String[] args) throws Exception {
    System.setOut(System.err);
    if (args.length > 0) {
      conf.set("hive.metastore.sasl.enabled", "true");
      conf.set("hive.metastore.kerberos.principal", args[0].replace("hdfs/", "hive/"));
      UserGroupInformation.setConfiguration(conf);
      UserGroupInformation.loginUserFromKeytab(args[0], args[1]);
    }
    var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = in.readLine()) != null; out.flush()) {
      try {
        var words = List.of(line.split("\t"));
        run(words.get(0), words.get(1), words.subList(2, words.size()));
        out.println("done");
      } catch (Throwable e) {
        var trace = new StringWriter();
        e.printStackTrace(new PrintWriter(trace));
        out.println("failed " + trace.toString().lines().filter(l -> !l.startsWith("\t")).collect(Collectors.joining("; ")) + " at " + e.getStackTrace()[0]);
      }
    }
    System.exit(0);
  }

  static void run(String command, String name, List<String> args) throws Exception {
    switch (command) {
      case "open" -> catalogs.put(name, CatalogUtil.buildIcebergCatalog(name, properties(storage, args), conf));
      case "create" -> create(name, SchemaParser.fromJson(args.get(0)), args.subList(1, args.size()));
      case "append" -> {
        Table table = table(name);
        append(table, args.stream().map(row -> parse(table.schema(), row)).toList());
      }
      case "fill" -> {
        Table table = table(name);
        var random = new Random(1);
        append(table, Stream.generate(() -> (Record) value(table.schema().asStruct(), random)).limit(Long.parseLong(args.get(0))).toList());
      }
      case "delete-keys" -> deleteKeys(table(name), args);
      case "delete-first" -> deleteFirst(table(name));
      case "read" -> {
        Table table = table(name);
        int width = table.schema().columns().size(); // the reader adds a column where positions are deleted
        try (var rows = IcebergGenerics.read(table).build()) {
          StreamSupport.stream(rows.spliterator(), false).map(row -> text(row, width)).sorted().forEach(IcebergClient::answer);
        }
      }
      case "history" -> table(name).snapshots().forEach(snapshot -> answer(snapshot.operation()));
      case "list", "cat", "put" -> onFiles(command, name, args);
      case "activate" -> {
        var admin = new DFSHAAdmin();
        admin.setConf(new Configuration(conf));
        if (admin.run(new String[] {"-transitionToStandby", name}) != 0 || admin.run(new String[] {"-transitionToActive", args.get(0)}) != 0) {
          throw new IOException("the name nodes refused");
        }
      }
      case "share" -> {
        var hdfs = org.apache.hadoop.fs.FileSystem.get(conf);
        for (String folder : Stream.concat(Stream.of(name), args.stream()).toList()) {
          try (var probe = hdfs.create(new Path(folder, "probe"))) {
            probe.write(1); // which needs a data node
          }
          hdfs.delete(new Path(folder, "probe"), false);
          hdfs.setPermission(new Path(folder), new FsPermission("777"));
        }
      }
      case "bucket" -> {
        storage.putAll(Map.of("s3.endpoint", name, "s3.access-key-id", args.get(1), "s3.secret-access-key", args.get(2),
            "s3.path-style-access", "true", "client.region", "us-east-1"));
        AwsClientFactories.from(storage).s3().createBucket(request -> request.bucket(args.get(0)));
      }
      case "serve" -> {
        var backend = CatalogUtil.loadCatalog(CatalogUtil.ICEBERG_CATALOG_JDBC, "rest", properties(storage, args), conf);
        var context = new ServletContextHandler();
        context.addServlet(new ServletHolder(new RESTCatalogServlet(new RESTCatalogAdapter(backend))), "/*");
        var server = new org.eclipse.jetty.server.Server(new InetSocketAddress("127.0.0.1", Integer.parseInt(name)));
        server.setHandler(context);
        server.start();
      }
      default -> throw new IllegalArgumentException(command);
    }
  }

  static void answer(String line) {
    out.println("> " + line);
  }

  static Map<String, String> properties(Map<String, String> base, List<String> words) {
    var all = new HashMap<>(base);
    words.stream().map(word -> word.split("=", 2)).filter(pair -> pair.length == 2).forEach(pair -> all.put(pair[0], pair[1]));
    return all;
  }

  static Table table(String name) {
    String[] parts = name.split("\\.", 2);
    return catalogs.get(parts[0]).loadTable(TableIdentifier.parse(parts[1]));
  }

  static void create(String name, Schema schema, List<String> args) {
    String[] parts = name.split("\\.", 2);
    var id = TableIdentifier.parse(parts[1]);
    if (catalogs.get(parts[0]) instanceof SupportsNamespaces namespaces && !namespaces.namespaceExists(id.namespace())) {
      namespaces.createNamespace(id.namespace());
    }
    var spec = PartitionSpec.builderFor(schema);
    args.stream().filter(word -> !word.contains("=")).forEach(spec::identity);
    catalogs.get(parts[0]).createTable(id, schema, spec.build(), properties(Map.of(), args));
  }

  static void onFiles(String command, String location, List<String> args) throws IOException {
    try (var io = (ResolvingFileIO) CatalogUtil.loadFileIO(storage.get("io-impl"), storage, conf)) {
      if (command.equals("put")) {
        try (var file = io.newOutputFile(location).createOrOverwrite()) {
          java.nio.file.Files.copy(java.nio.file.Path.of(args.get(0)), file);
        }
        return;
      }
      for (FileInfo found : io.listPrefix(location + "/")) {
        if (command.equals("list") && !found.location().endsWith("/")) {
          answer(found.location().substring(location.length() + 1));
        } else if (found.size() > 0) {
          try (var file = io.newInputFile(found.location()).newStream()) {
            new String(file.readAllBytes(), StandardCharsets.UTF_8).lines().forEach(IcebergClient::answer);
          }
        }
      }
    }
  }

  static Record parse(Schema schema, String row) {
    Record record = GenericRecord.create(schema);
    String[] values = row.split("\\|");
    for (int i = 0; i < values.length; i++) {
      record.set(i, Conversions.fromPartitionString(schema.columns().get(i).type(), values[i]));
    }
    return record;
  }

  static Object value(Types.NestedField field, Random random) {
    return field.isOptional() && random.nextInt(5) == 0 ? null : value(field.type(), random);
  }

  static Object value(Type type, Random random) {
    var moment = LocalDateTime.ofEpochSecond(random.nextInt(), random.nextInt(1_000_000) * 1000, ZoneOffset.UTC);
    var bytes = new byte[type instanceof Types.FixedType fixed ? fixed.length() : random.nextInt(9)];
    random.nextBytes(bytes);
    return switch (type.typeId()) {
      case BOOLEAN -> random.nextBoolean();
      case INTEGER -> random.nextInt();
      case LONG -> random.nextLong();
      case FLOAT -> random.nextFloat();
      case DOUBLE -> random.nextGaussian();
      case DECIMAL -> BigDecimal.valueOf(random.nextInt() / 10, ((Types.DecimalType) type).scale());
      case STRING -> "é" + random.nextInt(1000);
      case UUID -> new UUID(random.nextLong(), random.nextLong());
      case FIXED -> bytes;
      case BINARY -> ByteBuffer.wrap(bytes);
      case DATE -> moment.toLocalDate();
      case TIME -> moment.toLocalTime();
      case TIMESTAMP -> ((Types.TimestampType) type).shouldAdjustToUTC() ? moment.atOffset(ZoneOffset.UTC) : moment;
      case LIST -> Stream.generate(() -> value(type.asListType().fields().get(0), random)).limit(bytes.length % 3).toList();
      case MAP -> {
        var map = new HashMap<>();
        for (int i = 0; i < bytes.length % 3; i++) {
          map.put(value(type.asMapType().keyType(), random), value(type.asMapType().fields().get(1), random));
        }
        yield map;
      }
      default -> {
        Record record = GenericRecord.create(type.asStructType());
        type.asStructType().fields().forEach(field -> record.setField(field.name(), value(field, random)));
        yield record;
      }
    };
  }

  static String text(Record record, int width) {
    return IntStream.range(0, width).mapToObj(i -> text(record.get(i))).collect(Collectors.joining("|"));
  }

  static String text(Object value) {
    if (value instanceof Record record) {
      return text(record, record.size());
    } else if (value instanceof List<?> list) {
      return list.stream().map(IcebergClient::text).toList().toString();
    } else if (value instanceof Map<?, ?> map) {
      return map.entrySet().stream().map(entry -> text(entry.getKey()) + "=" + text(entry.getValue())).sorted().toList().toString();
    } else if (value instanceof ByteBuffer buffer) {
      return text(org.apache.iceberg.util.ByteBuffers.toByteArray(buffer));
    }
    return value instanceof byte[] bytes ? HexFormat.of().formatHex(bytes) : String.valueOf(value);
  }

  static OutputFile newFile(Table table) {
    return table.io().newOutputFile(table.locationProvider().newDataLocation(UUID.randomUUID() + ".parquet"));
  }

  static void append(Table table, List<Record> rows) throws IOException {
    var byPartition = new LinkedHashMap<PartitionKey, List<Record>>();
    for (Record row : rows) {
      var key = new PartitionKey(table.spec(), table.schema());
      key.partition(new InternalRecordWrapper(table.schema().asStruct()).wrap(row));
      byPartition.computeIfAbsent(key, unused -> new ArrayList<>()).add(row);
    }
    AppendFiles append = table.newAppend();
    for (var partition : byPartition.entrySet()) {
      DataWriter<Record> writer = Parquet.writeData(newFile(table)).forTable(table).createWriterFunc(GenericParquetWriter::create)
          .withPartition(partition.getKey()).build();
      try (writer) {
        writer.write(partition.getValue());
      }
      append.appendFile(writer.toDataFile());
    }
    append.commit();
  }

  static void deleteKeys(Table table, List<String> keys) throws IOException {
    var column = table.schema().columns().get(0);
    var schema = new Schema(column);
    EqualityDeleteWriter<Record> writer = Parquet.writeDeletes(newFile(table)).forTable(table).rowSchema(schema)
        .createWriterFunc(GenericParquetWriter::create).equalityFieldIds(column.fieldId()).buildEqualityWriter();
    try (writer) {
      keys.forEach(key -> writer.write(parse(schema, key)));
    }
    table.newRowDelta().addDeletes(writer.toDeleteFile()).commit();
  }

  static void deleteFirst(Table table) throws IOException {
    RowDelta delta = table.newRowDelta().validateFromSnapshot(table.currentSnapshot().snapshotId());
    for (FileScanTask task : table.newScan().planFiles()) {
      if (TableUtil.formatVersion(table) >= 3) {
        var writer = new BaseDVFileWriter(OutputFileFactory.builderFor(table, 1, 1).format(FileFormat.PUFFIN).build(), path -> null);
        try (writer) {
          writer.delete(task.file().location(), 0, task.spec(), task.partition());
        }
        writer.result().deleteFiles().forEach(delta::addDeletes);
      } else {
        PositionDeleteWriter<Record> writer = Parquet.writeDeletes(newFile(table)).withSpec(task.spec()).withPartition(task.partition()).buildPositionWriter();
        try (writer) {
          writer.write(PositionDelete.<Record>create().set(task.file().location(), 0));
        }
        delta.addDeletes(writer.toDeleteFile());
      }
    }
    delta.commit();
  }
}
