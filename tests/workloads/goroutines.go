// Goroutines whose waits are known. Usage: goroutines MODE. It creates the file "ready" once they have started.
package main

import (
	"context"
	"math/rand"
	"os"
	"runtime"
	"runtime/pprof"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

var (
	held     sync.Mutex
	heldToo  sync.RWMutex
	never    = make(chan int)
	neverToo = make(chan int)
	sink     uint64
)

// Equal lengths would keep the goroutines in step, so that they would all tell the same as one.
func about(milliseconds float64) time.Duration {
	return time.Duration(milliseconds * 2 * rand.Float64() * float64(time.Millisecond))
}

//go:noinline
func sixty() { time.Sleep(about(12)) }

//go:noinline
func thirty() { time.Sleep(about(6)) }

//go:noinline
func ten() { time.Sleep(about(2)) }

// A sleep lasts longer than asked, and more so on a busy machine. So each turn goes to the one that is furthest behind.
func split() {
	waits := []func(){sixty, thirty, ten}
	shares := []float64{60, 30, 10}
	spent := make([]float64, 3)
	for {
		next := 0
		for i := range spent {
			if spent[i]/shares[i] < spent[next]/shares[next] {
				next = i
			}
		}
		start := time.Now()
		waits[next]()
		spent[next] += time.Since(start).Seconds()
	}
}

func inlinedLock() { held.Lock() }
func onMutex()     { inlinedLock() }
func onReadLock()  { heldToo.RLock() }
func onReceive()   { <-never }
func onSend()      { make(chan int) <- 1 }
func onSleep()     { time.Sleep(time.Hour) }

func onSelect() {
	select {
	case <-never:
	case <-neverToo:
	}
}

func onPoller() {
	reader, writer, _ := os.Pipe()
	reader.Read(make([]byte, 1))
	writer.Close()
}

func onSystemCall() {
	var ends [2]int
	syscall.Pipe(ends[:])
	syscall.Read(ends[0], make([]byte, 1))
}

func onCondition() {
	condition := sync.NewCond(new(sync.Mutex))
	condition.L.Lock()
	condition.Wait()
}

func onGroup() {
	var group sync.WaitGroup
	group.Add(1)
	group.Wait()
}

//go:noinline
func onDeepStack(depth int) {
	if depth == 0 {
		<-never
	}
	onDeepStack(depth - 1)
}

func deep() { onDeepStack(40) }

//go:noinline
func park() {
	held.Lock()
	heldToo.Lock()
	for _, wait := range []func(){onMutex, onMutex, onMutex, onReadLock, onReceive, onSend, onSleep, onSelect, onPoller,
		onSystemCall, onCondition, onGroup, deep} {
		go wait()
	}
	go withLabels(onSleep, "route", "/parked")
	for i := 0; i < 12; i++ {
		go split()
	}
}

// Writes the runtime's own view of the stacks, once that has stopped changing for the goroutines that never wake.
func writeStacks() {
	for count, text := 0, make([]byte, 1<<20); count < 14; {
		time.Sleep(10 * time.Millisecond)
		dump := text[:runtime.Stack(text, true)]
		os.WriteFile("stacks", dump, 0o644)
		count = countParked(string(dump))
	}
}

// It has no frame, so its caller is lost if a preempted goroutine is walked by its frame pointer.
//
//go:noinline
func spin(turns int) (sum uint64) {
	for i := 0; i < turns; i++ {
		sum += uint64(i) * sum >> 3
	}
	return sum
}

//go:noinline
func compute() {
	for {
		atomic.AddUint64(&sink, spin(1000000))
	}
}

func busy() { compute() }

//go:noinline
func withLabels(work func(), pairs ...string) {
	pprof.Do(context.Background(), pprof.Labels(pairs...), func(context.Context) { work() })
}

//go:noinline
func serveCart() { sink += spin(300000) }

//go:noinline
func serveSearch() { sink += spin(300000) }

//go:noinline
func serveMany() { sink += spin(300000) }

//go:noinline
func serveNone() { sink += spin(300000) }

// Each request has new labels, whose memory soon serves another's.
func labelled() {
	var many []string
	for i := 0; i < 14; i++ {
		many = append(many, "key"+strconv.Itoa(i), "value"+strconv.Itoa(i))
	}
	long := strings.Repeat("0123456789", 30)
	for turn := 0; ; turn++ {
		withLabels(serveCart, "route", "/cart", "pid", "mine", "request", strconv.Itoa(turn))
		withLabels(serveSearch, "route", "/search", "long", long, "empty", "")
		withLabels(serveMany, many...)
		serveNone()
		if turn%50 == 0 {
			runtime.GC()
		}
	}
}

// Two families of calls whose frames have equal sizes, so that a stack that mixes them would pass for whole.

//go:noinline
func redA(depth int, wake chan int) { redB(depth, wake) }

//go:noinline
func redB(depth int, wake chan int) {
	var room [100]int
	if room[depth%100] = depth; depth > 0 {
		redA(depth-1, wake)
	} else {
		wake <- room[0]
	}
	keep(&room)
}

//go:noinline
func blueA(depth int, wake chan int) { blueB(depth, wake) }

//go:noinline
func blueB(depth int, wake chan int) {
	var room [100]int
	if room[depth%100] = depth; depth > 0 {
		blueA(depth-1, wake)
	} else {
		wake <- room[0]
	}
	keep(&room)
}

//go:noinline
func keep(*[100]int) {}

// Its stack grows, and then stays shallow so that the collector shrinks it.
func alternate(wake chan int) {
	for turn := 0; ; turn++ {
		depth := 12
		if turn%200 == 0 {
			depth = 100
		}
		redA(depth, wake)
		blueA(depth, wake)
	}
}

//go:noinline
func startRed(wake chan int) { go redA(12, wake) }

//go:noinline
func startBlue(wake chan int) { go blueA(12, wake) }

func startBrief() {
	for wake := make(chan int); ; {
		startRed(wake)
		startBlue(wake)
		<-wake
		<-wake
	}
}

func drain(wake chan int) {
	for range wake {
	}
}

func collect() {
	for {
		runtime.GC()
		time.Sleep(time.Millisecond)
	}
}

func churn() {
	for i := 0; i < 2; i++ {
		wake := make(chan int)
		go alternate(wake)
		go drain(wake)
	}
	go startBrief()
	go collect()
}

func idle() { <-never }

// Many idle goroutines, and among them a few that queue for a lock.
func crowd(count int) {
	held.Lock()
	for i := 0; i < count; i++ {
		go idle()
		if i%(count/10) == count/20 {
			go onMutex()
		}
	}
}

// The last to start has run, so nearly all others have.
func settle() {
	done := make(chan int)
	go func() { close(done) }()
	<-done
}

func leak() {
	for start, count := time.Now(), 0; ; time.Sleep(10 * time.Millisecond) {
		for ; count < int(time.Since(start).Milliseconds()); count++ {
			go idle()
		}
	}
}

func countParked(dump string) (count int) {
	for _, goroutine := range strings.Split(dump, "\n\n") {
		if strings.Contains(goroutine, "\nmain.on") && !strings.Contains(goroutine, "[run") {
			count++
		}
	}
	return count
}

func main() {
	switch os.Args[1] {
	case "park":
		park()
		writeStacks()
	case "busy":
		runtime.GOMAXPROCS(1)
		for i := 0; i < 3; i++ {
			go busy()
		}
	case "labels":
		go labelled()
	case "churn":
		churn()
	case "crowd":
		count, _ := strconv.Atoi(os.Args[2])
		crowd(count)
		settle()
	case "leak":
		go leak()
	}
	os.WriteFile("ready", nil, 0o644)
	time.Sleep(time.Hour)
}
