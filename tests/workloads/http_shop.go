// The service of aiohttp_shop.py in Go. It prints its port.
// usage: http_shop serve DOWNSTREAM_PORT
package main

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"time"
)

var (
	stock  sync.Mutex
	seen   = map[string]bool{}
	client = &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 100}}
)

func reserveStock() {
	stock.Lock()
	defer stock.Unlock()
	time.Sleep(20 * time.Millisecond)
}

func fetchPrice(writer io.Writer, delay string) {
	response, err := client.Get("http://127.0.0.1:" + os.Args[2] + "/" + delay)
	if err != nil {
		panic(err)
	}
	defer response.Body.Close()
	io.Copy(writer, response.Body)
}

func checkout(http.ResponseWriter, *http.Request) {
	reserveStock()
}

func quote(writer http.ResponseWriter, _ *http.Request) {
	fetchPrice(writer, "0.5")
}

func healthy(writer http.ResponseWriter, request *http.Request) {
	stock.Lock()
	seen[request.URL.Path] = true
	stock.Unlock()
	fetchPrice(writer, "0")
}

func notify(http.ResponseWriter, *http.Request) {
	done := make(chan bool)
	go sendReceipt(done)
}

func sendReceipt(done chan bool) {
	done <- true
}

func worker(jobs chan func()) {
	for job := range jobs {
		job()
	}
}

func main() {
	jobs := make(chan func())
	for i := 0; i < 100; i++ {
		go worker(jobs)
	}
	http.HandleFunc("/checkout", checkout)
	http.HandleFunc("/quote", quote)
	http.HandleFunc("/healthy", healthy)
	http.HandleFunc("/notify", notify)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		panic(err)
	}
	fmt.Println(listener.Addr().(*net.TCPAddr).Port)
	panic(http.Serve(listener, nil))
}
