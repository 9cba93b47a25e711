// Standalone runs Tarn's embedded servers by themselves, for tests of separate
// api and worker processes. It runs until it is killed.
package main

import (
	"flag"
	"log"
	"log/slog"
	"net/http"
	"path/filepath"
	"time"

	"tarn/internal/embedded/kafkabroker"
	"tarn/internal/embedded/natsserver"
	"tarn/internal/embedded/schemaregistry"
)

func main() {
	dataDir := flag.String("data-dir", "", "where the servers store their data")
	natsAddr := flag.String("nats-addr", "", "run NATS here")
	kafkaAddr := flag.String("kafka-addr", "", "run Kafka here")
	registryAddr := flag.String("registry-addr", "", "run the schema registry here")
	httpAddr := flag.String("http-addr", "127.0.0.1:0", "answer 200 here once the servers run")
	flag.Parse()

	if *natsAddr != "" {
		must(natsserver.Start(natsserver.Config{Addr: *natsAddr, DataDir: filepath.Join(*dataDir, "nats"), Logger: slog.Default()}))
	}
	if *kafkaAddr != "" {
		must(kafkabroker.Start(kafkabroker.Config{Addr: *kafkaAddr, DataDir: filepath.Join(*dataDir, "kafka")}))
	}
	if *registryAddr != "" {
		must(schemaregistry.Start(schemaregistry.Config{Addr: *registryAddr, DataDir: filepath.Join(*dataDir, "registry")}))
	}
	ready := http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})
	log.Fatal((&http.Server{Addr: *httpAddr, Handler: ready, ReadHeaderTimeout: time.Minute}).ListenAndServe())
}

func must[T any](_ T, err error) {
	if err != nil {
		log.Fatal(err)
	}
}
