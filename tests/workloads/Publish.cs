// The last steps of `dotnet publish`, which itself would download a runtime.
//   Publish HOST FOLDER NAME [single|compressed]
// Makes FOLDER/NAME from the SDK's HOST, to run Managed.dll. With a fourth argument, ./NAME bundles that folder.
using System;
using System.IO;
using System.Linq;
using Microsoft.NET.HostModel.AppHost;
using Microsoft.NET.HostModel.Bundle;

string folder = args[1], name = args[2];
HostWriter.CreateAppHost(args[0], Path.Combine(folder, name), "Managed.dll");
if (args.Length > 3)
    new Bundler(name, ".", args[3] == "compressed" ? BundleOptions.EnableCompression : BundleOptions.None,
            targetFrameworkVersion: Environment.Version, appAssemblyName: "Managed")
        .GenerateBundle(Directory.GetFiles(folder).Select(path => new FileSpec(path, Path.GetFileName(path))).ToList());
