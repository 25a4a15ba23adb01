// .NET programs whose stacks are known. The argument picks one. Each prints "ready", and runs until it is killed.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.IO;
using System.Reflection;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Threading;
#if THROUGH_LIBRARY
using Microsoft.VisualStudio.TestPlatform.ObjectModel;
#endif

namespace Known;

static class Program
{
    public const MethodImplOptions Apart = MethodImplOptions.NoInlining;
    public static long Sink;

    static void Main(string[] args)
    {
        Console.WriteLine(args[0] == "spot" ? "starting" : "ready");
        if (args[0] == "split") Split.Run();
        if (args[0] == "spot") Spot.Run();
        if (args[0] == "shapes") Shapes.Run();
        if (args[0] == "waits") Waits.Run();
        if (args[0] == "replaced") Replaced.Run();
        if (args[0] == "throws") Throws.Run();
        if (args[0] == "collects") Collects.Run();
        if (args[0] == "loaded") Loaded.Run();
        Sink++;
    }

    [MethodImpl(Apart)]
    public static void Burn(long turns)
    {
        long value = Sink;
        for (long i = 0; i < turns; i++) value = value * 31 + (value >> 7);
        Sink = value;
    }
}

// Once optimised, the three callers have frames without rbp.
static class Split
{
    [MethodImpl(Program.Apart)] static void Sixty() { Program.Burn(60000); Program.Sink++; }
    [MethodImpl(Program.Apart)] static void Thirty() { Program.Burn(30000); Program.Sink++; }
    [MethodImpl(Program.Apart)] static void Ten() { Program.Burn(10000); Program.Sink++; }

    [MethodImpl(Program.Apart)]
    public static void Run()
    {
        for (;;) { Sixty(); Thirty(); Ten(); }
    }
}

// Prints the runtime's own backtrace as "frame NAME LINE", innermost first, and then stays below those frames.
static unsafe class Spot
{
    [DllImport("libc", ExactSpelling = true)]
    static extern void qsort(int* items, nuint count, nuint size, delegate* unmanaged<int*, int*, int> compare);

    [MethodImpl(Program.Apart)]
    public static void Run()
    {
        int* items = stackalloc int[2];
        qsort(items, 2, sizeof(int), &Compare);
        Program.Sink++;
    }

    [UnmanagedCallersOnly]
    static int Compare(int* left, int* right)
    {
        Descend(int.Parse(Environment.GetEnvironmentVariable("DEPTH") ?? "1000"));
        return 0;
    }

    [MethodImpl(Program.Apart)]
    static void Descend(int depth)
    {
        if (depth > 1)
            Descend(depth - 1);
        else
            new List<Box<string>> { new(), new() }.Sort((left, right) => left.Visit(right.GetHashCode()));
        Program.Sink++;
    }

    struct Box<T>
    {
        [MethodImpl(Program.Apart)]
        public int Visit<U>(U value)
        {
#if THROUGH_LIBRARY
            TestProperty property = TestProperty.Register("id", "label", "", "", typeof(int),
                _ => { Stay(); return true; }, TestPropertyAttributes.None, typeof(Spot));
            new TestCase().SetPropertyValue(property, 1);
#else
            Stay();
#endif
            return value.GetHashCode();
        }
    }

    [MethodImpl(Program.Apart)]
    static void Stay()
    {
        foreach (StackFrame frame in new StackTrace(1, true).GetFrames())
        {
            Type type = frame.GetMethod().DeclaringType;
            string owner = (type.IsGenericType ? type.GetGenericTypeDefinition() : type).FullName.Replace('+', '.');
            Console.WriteLine($"frame {owner}.{frame.GetMethod().Name} {frame.GetFileLineNumber()}");
        }
        Console.WriteLine("ready");
        for (;;) Program.Burn(100000);
    }
}

// Short methods with every kind of frame, so that most samples fall in a prologue, an epilogue or a stub.
// A method's name says who calls it: Run calls A1, which calls A2, and so on.
static unsafe class Shapes
{
    interface IStep { long C2(long x); }
    class One : IStep { [MethodImpl(Program.Apart)] public long C2(long x) => x + 1; }
    class Two : IStep { [MethodImpl(Program.Apart)] public long C2(long x) => x + 2; }
    class Three : IStep { [MethodImpl(Program.Apart)] public long C2(long x) => x + 3; }
    struct Large { public fixed long Words[2000]; }

    static readonly IStep[] Steps = { new One(), new Two(), new Three(), new Two() };
    static readonly object[] Kept = new object[4];
    static readonly Func<long, long> Static = G2;

    // Saved registers.
    [MethodImpl(Program.Apart)] static long A1(long x, long y, long z) => A2(x) * y + A2(y) * z + A2(z) * x;
    [MethodImpl(Program.Apart)] static long A2(long x) => A3(x) + 1;
    [MethodImpl(Program.Apart)] static long A3(long x) => x * 3;

    // A frame whose size varies.
    [MethodImpl(Program.Apart)]
    static long B1(long x)
    {
        long* words = stackalloc long[(int)(x & 7) + 1];
        return B2(words) + x;
    }

    [MethodImpl(Program.Apart)] static long B2(long* words) => words[0];

    // A dispatch stub, and the write barrier.
    [MethodImpl(Program.Apart)]
    static long C1(long x)
    {
        Kept[x & 3] = Steps[x & 3];
        return Steps[x & 3].C2(x) + 1;
    }

    // A frame of several pages.
    [MethodImpl(Program.Apart), SkipLocalsInit]
    static long D1()
    {
        Large large;
        return D2(large.Words) + 1;
    }

    [MethodImpl(Program.Apart)] static long D2(long* words) => words[0] = 1;

    // A jump table in a frame, which must not pass for a tail call.
    [MethodImpl(Program.Apart)]
    static long E1(long x) => E2(x) + ((int)x & 7) switch
    {
        0 => E2(x + 1), 1 => x * x, 2 => x >> 2, 3 => x ^ 77, 4 => x - 9, 5 => x * 7, 6 => ~x, _ => -x,
    };

    [MethodImpl(Program.Apart)] static long E2(long x) => x + 5;

    // An epilogue that ends in a tail call, to Last.
    [MethodImpl(Program.Apart)] static long F1(long x, long y) => Last(F2(x) + y, x);
    [MethodImpl(Program.Apart)] static long F2(long x) => x + 6;
    [MethodImpl(Program.Apart)] static long Last(long x, long y) => x + y;

    // The thunk of a delegate to a static method.
    [MethodImpl(Program.Apart)] static long G1(long x) => Static(x) + 1;
    [MethodImpl(Program.Apart)] static long G2(long x) => x + 7;

    // It is called once, so it moves to optimised code in mid-loop.
    [MethodImpl(Program.Apart)]
    public static void Run()
    {
        for (long x = 0; ; x++) Program.Sink += A1(x, x + 1, x + 2) + B1(x) + C1(x) + D1() + E1(x) + F1(x, x) + G1(x);
    }
}

// One thread sleeps all the time, and the other again and again.
static class Waits
{
    [MethodImpl(Program.Apart)] static void Forever() { Thread.Sleep(Timeout.Infinite); Program.Sink++; }
    [MethodImpl(Program.Apart)] static void Nap() { Thread.Sleep(5); Program.Sink++; }

    [MethodImpl(Program.Apart)]
    public static void Run()
    {
        var sleeper = new Thread(Forever);
        sleeper.Start();
        while (sleeper.ThreadState != System.Threading.ThreadState.WaitSleepJoin) Nap();
        Console.WriteLine("asleep");
        for (;;) Nap();
    }
}

// Dynamic methods that are freed, so that the next one takes the same address. Even1 calls Even, and Odd1 Odd.
public static class Replaced
{
    [MethodImpl(Program.Apart)] public static long Even() { Program.Burn(10000000); return 0; }
    [MethodImpl(Program.Apart)] public static long Odd() { Program.Burn(10000000); return 1; }

    [MethodImpl(Program.Apart)]
    static void CallNew(string callee, int number)
    {
        var method = new DynamicMethod(callee + number, typeof(long), null, typeof(Replaced));
        ILGenerator code = method.GetILGenerator();
        code.Emit(OpCodes.Call, typeof(Replaced).GetMethod(callee));
        code.Emit(OpCodes.Neg);
        code.Emit(OpCodes.Ret);
        method.CreateDelegate<Func<long>>()();
    }

    [MethodImpl(Program.Apart)]
    public static void Run()
    {
        for (int number = 0; ; number++)
        {
            CallNew(number % 3 == 0 ? "Even" : "Odd", number);
            GC.Collect();
            GC.WaitForPendingFinalizers();
        }
    }
}

// Copies of this assembly that have no file and are unloaded; and a method of an assembly that has no image.
static class Loaded
{
    struct Item { }

    // In a copy, the runtime loads this List into the copy's module, and not into the one that has List's names.
    public static void Visit()
    {
        new List<Item> { new() }.ForEach(_ => Program.Sink += Replaced.Even());
        Program.Sink++;
    }

    [MethodImpl(Program.Apart)]
    static void CallCopy(byte[] image)
    {
        var context = new AssemblyLoadContext(null, isCollectible: true);
        context.LoadFromStream(new MemoryStream(image)).GetType("Known.Loaded").GetMethod("Visit").Invoke(null, null);
        context.Unload();
    }

    static Func<long> Build()
    {
        TypeBuilder type = AssemblyBuilder.DefineDynamicAssembly(new AssemblyName("Built"), AssemblyBuilderAccess.Run)
            .DefineDynamicModule("Built").DefineType("Built");
        ILGenerator code = type.DefineMethod("Call", MethodAttributes.Public | MethodAttributes.Static, typeof(long), null).GetILGenerator();
        code.Emit(OpCodes.Call, typeof(Replaced).GetMethod("Odd"));
        code.Emit(OpCodes.Neg);
        code.Emit(OpCodes.Ret);
        return type.CreateType().GetMethod("Call").CreateDelegate<Func<long>>();
    }

    [MethodImpl(Program.Apart)]
    public static void Run()
    {
        byte[] image = File.ReadAllBytes(typeof(Loaded).Assembly.Location);
        for (Func<long> built = Build(); ; GC.WaitForPendingFinalizers())
        {
            CallCopy(image);
            built();
            GC.Collect();
        }
    }
}

// Catch and finally blocks are functions of their own, which the runtime calls on top of the frames that threw.
static class Throws
{
    static int[] nothing = Program.Sink < 0 ? new int[1] : null;

    [MethodImpl(Program.Apart)] static void InCatch() { Program.Burn(100000); Program.Sink++; }
    [MethodImpl(Program.Apart)] static void InFinally() { Program.Burn(100000); Program.Sink++; }
    [MethodImpl(Program.Apart)] static int Fail(bool faults) => faults ? nothing[0] : throw new TimeoutException();

    [MethodImpl(Program.Apart)]
    static void Guarded(bool faults)
    {
        try { Fail(faults); } finally { InFinally(); }
    }

    [MethodImpl(Program.Apart)]
    public static void Run()
    {
        for (bool faults = false; ; faults = !faults)
            try { Guarded(faults); } catch (SystemException) { InCatch(); }
    }
}

// One thread collects again and again. To stop the other for that, the runtime replaces its return addresses.
static class Collects
{
    [MethodImpl(Program.Apart)] static long Leaf(long x) => x * 3;
    [MethodImpl(Program.Apart)] static long Inner(long x) => Leaf(x) + Leaf(x + 1);
    [MethodImpl(Program.Apart)] static void Outer() { for (long x = 0; ; x++) Program.Sink += Inner(x); }

    [MethodImpl(Program.Apart)]
    public static void Run()
    {
        var kept = new LinkedList<int>(new int[300000]);
        new Thread(Outer).Start();
        for (;; kept.AddLast(0))
        {
            GC.Collect();
            Thread.Sleep(2);
        }
    }
}
