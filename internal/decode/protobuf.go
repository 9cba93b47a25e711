package decode

import (
	"errors"

	"tarn/internal/registry"
)

func parseProtobuf(*registry.Schema) *writers {
	return &writers{err: errors.New("schemas in Protobuf are not supported")}
}
