package delta

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/google/uuid"
)

const (
	vectorPrefix = "vectors"
	vectorFolder = vectorPrefix + "/"
	// storedByUUID is the storage type of a vector whose file is named by a prefix and a UUID.
	storedByUUID = "u"

	vectorFileVersion = 1
	portableBitmap    = 1681511377

	z85Digits = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"
)

// vectorFile gathers the deletion vectors of one version.
type vectorFile struct {
	id   uuid.UUID
	data []byte
}

func (f *vectorFile) name() string { return vectorFolder + "deletion_vector_" + f.id.String() + ".bin" }

// add appends the positions of a data file's deleted rows.
func (f *vectorFile) add(positions *roaring.Bitmap) (*deletionVector, error) {
	if f.data == nil {
		f.id, f.data = uuid.New(), []byte{vectorFileVersion}
	}
	// A 64-bit bitmap of one bucket, whose high 32 bits are zero.
	header := binary.LittleEndian.AppendUint32(nil, portableBitmap)
	bitmap := bytes.NewBuffer(binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(header, 1), 0))
	if _, err := positions.WriteTo(bitmap); err != nil {
		return nil, err
	}
	vector := &deletionVector{
		StorageType: storedByUUID, PathOrInlineDv: vectorPrefix + z85(f.id), Offset: int32(len(f.data)),
		SizeInBytes: int32(bitmap.Len()), Cardinality: int64(positions.GetCardinality()),
	}
	f.data = append(binary.BigEndian.AppendUint32(f.data, uint32(bitmap.Len())), bitmap.Bytes()...)
	f.data = binary.BigEndian.AppendUint32(f.data, crc32.ChecksumIEEE(bitmap.Bytes()))
	return vector, nil
}

// vectorReference gives the PathOrInlineDv of the vectors in a file, or "" if it is not a file of vectors.
func vectorReference(name string) string {
	id, err := uuid.Parse(strings.TrimSuffix(strings.TrimPrefix(name, vectorFolder+"deletion_vector_"), ".bin"))
	if err != nil {
		return ""
	}
	return vectorPrefix + z85(id)
}

// z85 is ZeroMQ's base 85: five digits for every four bytes.
func z85(id uuid.UUID) string {
	var text [20]byte
	for group := range 4 {
		value := binary.BigEndian.Uint32(id[4*group:])
		for digit := 4; digit >= 0; digit-- {
			text[5*group+digit] = z85Digits[value%85]
			value /= 85
		}
	}
	return string(text[:])
}
