package localfile

import (
	"bytes"

	"nexus/plugins/internal/format"
)

// runReader offers records to a decoder's quick way: more of them while it takes them, and less often while it does not.
type runReader struct {
	*records
	from format.RunConsumer
	// lossy says that U+FFFD is a fault.
	lossy bool
	// taken is the bytes of the last run. wait counts down the records until the next try, from pause.
	taken, wait, pause int
	ends               []int32
}

// read takes runs up to mostRows and to the offset end, and appends the line of each row.
func (r *runReader) read(lines []int32, mostRows int, end int64) []int32 {
	const leastBytes, mostBytes, growth, worthwhile, longestPause = 16 << 10, 64 << 10, 4, 8, 1024
	if r.wait--; r.wait > 0 || r.from == nil {
		return lines
	}
	for first := true; len(lines) < mostRows && r.offset < end; first = false {
		data := r.data[:min(len(r.data), int(end-r.offset), max(leastBytes, min(growth*r.taken, mostBytes)))]
		if r.lossy {
			data, _, _ = bytes.Cut(data, []byte("\uFFFD"))
		}
		if r.ends = r.from.ConsumeRun(data, mostRows-len(lines), r.headerLine, r.ends[:0]); len(r.ends) >= worthwhile {
			r.pause = 0
		} else if first {
			r.taken, r.pause = 0, min(2*r.pause+1, longestPause)
			r.wait = r.pause
		}
		if len(r.ends) == 0 {
			break
		}
		r.taken = int(r.ends[len(r.ends)-1])
		oneEach, from := r.countLines(data[:r.taken]) == len(r.ends), int32(0)
		for _, to := range r.ends {
			if r.line++; !oneEach {
				r.line += r.countLines(data[from : to-1])
			}
			lines, from = append(lines, int32(r.line-1)), to
		}
		if r.advance(r.taken); r.taken < len(data)/2 {
			break
		}
	}
	return lines
}
