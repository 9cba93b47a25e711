import io.apicurio.registry.utils.converter.avro.AvroData;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericData;
import org.apache.avro.io.BinaryDecoder;
import org.apache.avro.io.DatumReader;
import org.apache.avro.io.DecoderFactory;
import org.apache.kafka.connect.data.SchemaAndValue;
import org.apache.kafka.connect.storage.Converter;

/**
 * Stands in for Confluent's Avro converter, which is not on Maven Central. It favours the peer: it
 * knows its one schema beforehand and uses Avro's fast reader.
 */
public class AvroConverter implements Converter {
  private static final int PREFIX_BYTES = 5;

  private final AvroData avroData = new AvroData(100);
  private Schema schema;
  private DatumReader<?> reader;
  private BinaryDecoder decoder;

  @Override
  public void configure(Map<String, ?> settings, boolean isKey) {
    try {
      schema = new Schema.Parser().parse(Files.readString(Path.of((String) settings.get("schema.file"))));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    reader = new GenericData().setFastReaderEnabled(true).createDatumReader(schema);
  }

  @Override
  public SchemaAndValue toConnectData(String topic, byte[] value) {
    decoder = DecoderFactory.get().binaryDecoder(value, PREFIX_BYTES, value.length - PREFIX_BYTES, decoder);
    try {
      return avroData.toConnectData(schema, reader.read(null, decoder));
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  @Override
  public byte[] fromConnectData(String topic, org.apache.kafka.connect.data.Schema type, Object value) {
    throw new UnsupportedOperationException("this converter only reads");
  }
}
