package column

// Short values of mixed lengths are copied fastest through a window, by one width for all.
// That takes no call and no branch on the length. The next value overwrites the excess.

// WindowSize is the greatest such width.
const WindowSize = 128

// Window is the bytes from a value's start on.
type Window [WindowSize]byte

// Copy32 copies 32 bytes of another window, from a constant place. Go would make a call of a longer move.
func (w *Window) Copy32(from *Window, at int) {
	*(*[16]byte)(w[at:]) = [16]byte(from[at:])
	*(*[16]byte)(w[at+16:]) = [16]byte(from[at+16:])
}
