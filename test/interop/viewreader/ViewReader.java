import java.time.Duration;
import java.util.List;
import java.util.Properties;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.StringDeserializer;

/** Reads a view with the Java client, as harness/views.py describes. */
public class ViewReader {
    public static void main(String[] args) {
        String topic = args[3];
        int unfinished = Integer.parseInt(args[4]);
        boolean alone = args[5].equals("alone");
        var config = new Properties();
        config.put("bootstrap.servers", args[0]);
        config.put("security.protocol", "SASL_PLAINTEXT");
        config.put("sasl.mechanism", "PLAIN");
        config.put("sasl.jaas.config", "org.apache.kafka.common.security.plain.PlainLoginModule required"
                + " username=\"%s\" password=\"%s\";".formatted(args[1], args[2]));
        config.put("auto.offset.reset", "earliest");
        config.put("isolation.level", "read_committed");
        config.put("enable.auto.commit", "false");
        if (!alone) {
            config.put("group.protocol", args[5]);
            config.put("group.id", args[6]);
        }
        try (var consumer = new KafkaConsumer<>(config, new StringDeserializer(), new StringDeserializer())) {
            if (alone) {
                consumer.assign(consumer.partitionsFor(topic).stream().map(p -> new TopicPartition(topic, p.partition())).toList());
            } else {
                consumer.subscribe(List.of(topic));
            }
            while (unfinished > 0) {
                for (var record : consumer.poll(Duration.ofSeconds(1))) {
                    System.out.println(record.partition() + " " + record.offset() + " " + record.key() + " " + record.value());
                    if ("last".equals(record.key())) {
                        unfinished--;
                    }
                }
            }
            if (!alone) {
                consumer.commitSync();
            }
        }
    }
}
