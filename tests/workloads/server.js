// An HTTP server on the loopback interface: node server.js. With its port as an argument, the load for it.
const http = require('http');
const crypto = require('crypto');

function rows(query) {
	return Array.from({ length: 40 }, (_, n) => ({ n, text: `${query.get('q')} <${n}>`.repeat(3) }));
}

function escape(text) {
	return text.replace(/[<>]/g, (character) => `&#${character.charCodeAt(0)};`);
}

async function respond(request, response) {
	const found = await Promise.resolve(rows(new URL(request.url, 'http://localhost').searchParams));
	const body = JSON.stringify(found.map((row) => escape(row.text)));

	response.setHeader('ETag', crypto.createHash('sha1').update(body).digest('hex'));
	response.end(body);
}

function ask(port, agent) {
	http.get({ host: '127.0.0.1', port, agent, path: `/find?q=${Math.random()}` }, (response) =>
		response.resume().on('end', () => ask(port, agent)),
	).on('error', () => process.exit());
}

if (process.argv[2]) {
	const agent = new http.Agent({ keepAlive: true });

	for (let i = 0; i < 16; i++) ask(Number(process.argv[2]), agent);
} else {
	const server = http.createServer(respond).listen(0, '127.0.0.1', () => console.log(server.address().port));

	process.on('SIGTERM', () => process.exit());
}
