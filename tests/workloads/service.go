// An HTTP service on loopback, its downstream, and its clients.
//
//	service lock|downstream|crowd [URL]   serves, and writes its address to the file MODE.address
//	service slow                          the downstream, which answers after 50 ms
//	service load URL CLIENTS SECONDS      prints the median and the 99th percentile of the latency, in microseconds
package main

import (
	"fmt"
	"io"
	"math/rand"
	"net"
	"net/http"
	"os"
	"sort"
	"strconv"
	"sync"
	"time"
)

var (
	stock  sync.Mutex
	client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 100}}
)

func get(url string) {
	if response, err := client.Get(url); err == nil {
		io.Copy(io.Discard, response.Body)
		response.Body.Close()
	}
}

func reserveStock(http.ResponseWriter, *http.Request) {
	stock.Lock()
	defer stock.Unlock()
	time.Sleep(5 * time.Millisecond)
}

func fetchPrices(http.ResponseWriter, *http.Request) { get(os.Args[2]) }
func answer(http.ResponseWriter, *http.Request)      {}

// With a fixed delay, all clients stay in step, and one scan can find them all runnable.
func answerSlowly(http.ResponseWriter, *http.Request) {
	time.Sleep(time.Duration(100+rand.Intn(200)) * time.Millisecond)
}

func load(url string, clients int, length time.Duration) {
	var all []time.Duration
	results := make(chan []time.Duration)
	for i := 0; i < clients; i++ {
		go func() {
			var own []time.Duration
			for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(time.Millisecond) {
				start := time.Now()
				get(url)
				own = append(own, time.Since(start))
			}
			results <- own
		}()
	}
	for i := 0; i < clients; i++ {
		all = append(all, <-results...)
	}
	sort.Slice(all, func(a, b int) bool { return all[a] < all[b] })
	fmt.Println(all[len(all)/2].Microseconds(), all[len(all)*99/100].Microseconds())
}

func main() {
	mode := os.Args[1]
	if mode == "load" {
		clients, _ := strconv.Atoi(os.Args[3])
		seconds, _ := strconv.Atoi(os.Args[4])
		load(os.Args[2], clients, time.Duration(seconds)*time.Second)
		return
	}
	for i, never := 0, make(chan int); mode == "crowd" && i < 100000; i++ {
		go func() { <-never }()
	}
	handlers := map[string]http.HandlerFunc{
		"lock": reserveStock, "downstream": fetchPrices, "slow": answerSlowly, "crowd": answer,
	}
	listener, _ := net.Listen("tcp", "127.0.0.1:0")
	os.WriteFile(mode+".address", []byte("http://"+listener.Addr().String()), 0o644)
	http.Serve(listener, handlers[mode])
}
