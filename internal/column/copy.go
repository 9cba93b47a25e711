package column

// Short values of mixed lengths are copied fastest by copying one width for all, since that takes
// no call and no branch on the length. The next value overwrites the excess.

const (
	copyStep = 32
	// MaxCopyWidth is the width from which an ordinary copy is faster.
	MaxCopyWidth = 128
)

// CopyWidth gives the least width that covers a length.
func CopyWidth(length int) int { return (length + copyStep - 1) &^ (copyStep - 1) }

// CopyWide copies src, whose length is such a width.
func CopyWide(dst, src []byte) {
	for at := 0; at < len(src); at += copyStep {
		from, to := (*[copyStep]byte)(src[at:at+copyStep]), (*[copyStep]byte)(dst[at:at+copyStep])
		*(*[copyStep / 2]byte)(to[:]) = [copyStep / 2]byte(from[:])
		*(*[copyStep / 2]byte)(to[copyStep/2:]) = [copyStep / 2]byte(from[copyStep/2:])
	}
}
