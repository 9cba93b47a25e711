package zstdframe

// AppendWithoutAssembly gives the frame that other processors make. Tests that use it cannot run in parallel.
func (e *Encoder) AppendWithoutAssembly(p Page, method Method) []byte {
	defer func(was bool) { accelerated = was }(accelerated)
	accelerated = false
	return e.Append(nil, p, method)
}
